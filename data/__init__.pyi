from .datasets import DATASETS as DATASETS
from .datasets import REGRESSION_DATASETS as REGRESSION_DATASETS
from .datasets import SHIFTS as SHIFTS
from .datasets import Shift as Shift
from .datasets import load_dataset as load_dataset
from .datasets import load_shift as load_shift
from .table.reader import read_table as read_table
