"""The report: one offline page, and the same figures and table for a paper."""
