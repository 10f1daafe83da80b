"""`gymloom play`: the keyboard as the agent."""

from gymloom.agents.spaces import discrete_actions
from gymloom.envs.window import Window
from gymloom.viewer.outlets import MOST_FPS, QUIT_KEYS
from gymloom.viewer.scene import Scene

ARROWS = ["up", "right", "down", "left"]


def play(scene: Scene, window: Window, seed: int) -> None:
    """Arrows move on a grid. Elsewhere left and right are the first two actions, and digits are any.

    With more than ten actions, a number is typed and entered. Enter alone repeats the last one.
    """
    space = discrete_actions(scene.action_space)
    actions = {str(action): action for action in range(space.n if space.n <= 10 else 0)}
    if scene.view is not None and scene.view.board.headings:
        moves = "arrows: move"
        actions |= {ARROWS[heading]: action for action, heading in enumerate(scene.view.board.headings)}
    elif space.n == 2:
        moves, actions = "left, right: act", actions | {"left": 0, "right": 1}
    else:
        moves = f"0 to {space.n - 1}{'' if actions else ', enter'}: act"

    scene.reset(seed=seed)
    typed = ""
    while not window.closed:
        note = "over: press r" if scene.ended else typed and f"action {typed}"
        frame = scene.frame(note=note, keys=f"{moves}      r: restart      q: quit")
        for key in window.show(frame, MOST_FPS):
            if typed and key == "return":
                actions[key], typed = int(typed), ""
            if key in QUIT_KEYS:
                window.close()
            elif key == "r":
                scene.reset()
            elif key in actions and not scene.ended:
                scene.step(int(space.start) + actions[key])
            elif key == "backspace":
                typed = typed[:-1]
            elif space.n > 10 and key.isdecimal() and int(typed + key) < space.n:
                typed = str(int(typed + key))
