"""`gymloom play`: the keyboard as the agent."""

from gymloom.agents.spaces import discrete_actions
from gymloom.envs.window import Window
from gymloom.viewer.outlets import MOST_FPS, QUIT_KEYS
from gymloom.viewer.scene import Scene

ARROWS = ["up", "right", "down", "left"]


def play(scene: Scene, window: Window, seed: int) -> None:
    """Arrows move on a grid. Elsewhere left and right are the first two actions, and digits are any."""
    space = discrete_actions(scene.action_space)
    actions = {str(action): action for action in range(min(int(space.n), 10))}
    if scene.view is not None and scene.view.board.headings:
        moves = "arrows: move"
        actions |= {ARROWS[heading]: action for action, heading in enumerate(scene.view.board.headings)}
    elif space.n == 2:
        moves, actions = "left, right: act", actions | {"left": 0, "right": 1}
    else:
        moves = f"0 to {len(actions) - 1}: act"

    scene.reset(seed=seed)
    while not window.closed:
        frame = scene.frame(
            note="over: press r" if scene.ended else "", keys=f"{moves}      r: restart      q: quit"
        )
        for key in window.show(frame, MOST_FPS):
            if key in QUIT_KEYS:
                window.close()
            elif key == "r":
                scene.reset()
            elif key in actions and not scene.ended:
                scene.step(int(space.start) + actions[key])
