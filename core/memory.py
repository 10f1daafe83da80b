"""Refusing a job that cannot fit, before the system starts to swap or kills the process."""

ALWAYS_FITS = 2**27


def require_memory(n_bytes: float, what: str) -> None:
    """Raise MemoryError, naming `what` and its size, unless that much memory is free."""
    if n_bytes <= ALWAYS_FITS:
        return
    import psutil

    free = psutil.virtual_memory().available
    if n_bytes > free:
        raise MemoryError(f"{what} needs {n_bytes / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free")
