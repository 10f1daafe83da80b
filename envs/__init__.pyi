from .finite.env import FiniteMDPEnv as FiniteMDPEnv
from .finite.mdp import FiniteMDP as FiniteMDP
from .finite.trust import step_limit as step_limit
from .finite.vector import FiniteVectorEnv as FiniteVectorEnv
from .grid.env import GridWorldEnv as GridWorldEnv
from .grid.stream import GridStreamEnv as GridStreamEnv
from .grid.view import draw as draw
from .labeling.env import LabelingEnv as LabelingEnv
