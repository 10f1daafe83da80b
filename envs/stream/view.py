"""Draws the current batch, each task's accuracy over time and the actions taken."""

import math
from itertools import pairwise

import numpy as np

from gymloom.data.streams.images import image_layout
from gymloom.envs.drawing import HEAT, PAPER, SLATE, TILE, text
from gymloom.envs.labeling.view import CLASS_COLOURS
from gymloom.envs.stream.episode import ACTION_NAMES, Episode
from gymloom.envs.window import as_surface, pygame
lazy from gymloom.envs.stream.env import TaskStreamEnv

WIDTH, HEIGHT = 880, 496
BATCH = pygame.Rect(16, 80, 288, 376)
CURVES = pygame.Rect(416, 80, 444, 252)
ACTIONS = pygame.Rect(416, 366, 444, 90)
PICTURE, GAP, CAPTION = 64, 8, 22
MOST_TABLE_ROWS, MOST_TABLE_COLUMNS = 32, 72


class StreamView:
    def frame(self, env: TaskStreamEnv) -> np.ndarray:
        episode, frame = env.episode, np.empty((HEIGHT, WIDTH, 3), dtype=np.uint8)
        surface = as_surface(frame)
        surface.fill(PAPER)
        task = f"task {episode.task + 1} of {len(episode.tasks)}: {episode.tasks[episode.task].name}"
        _write(surface, f"step {episode.step} of {episode.length}, {task}", 26, topleft=(16, 16))
        _write(surface, f"this batch, {episode.batch_accuracy:.0%} right", bottomleft=(BATCH.x, BATCH.y - 8))
        _write(surface, "validation accuracy on each task", bottomleft=(CURVES.x, CURVES.y - 8))
        _draw_batch(surface, episode)
        _draw_curves(surface, episode)
        _draw_actions(surface, episode)
        return frame


def _write(surface: pygame.Surface, words: str, size: int = 20, **anchor: tuple[float, float]) -> None:
    image = text(words.replace("\0", ""), size)
    surface.blit(image, image.get_rect(**anchor))


def _paste(surface: pygame.Surface, colours: np.ndarray, area: pygame.Rect) -> None:
    surface.blit(pygame.transform.scale(as_surface(np.ascontiguousarray(colours)), area.size), area)


def _levels(values: np.ndarray) -> np.ndarray:
    return ((values - values.min()) / (np.ptp(values) or 1) * 255).astype(np.uint8)


def _draw_batch(surface: pygame.Surface, episode: Episode) -> None:
    X, codes = episode.batch[0].reshape(len(episode.batch[0]), -1), episode.batch[1]
    shape = episode.tasks[0].shape
    if shape == (2,):
        pygame.draw.rect(surface, TILE, BATCH, width=1)
        inner = BATCH.inflate(-16, -16)
        places = _levels(X[:1000]) / 255 * (inner.width, -inner.height) + inner.bottomleft
        for place, code in zip(places.tolist(), codes.tolist(), strict=False):
            pygame.draw.aacircle(surface, CLASS_COLOURS[code % len(CLASS_COLOURS)], place, 3)
    elif (layout := image_layout(shape)) is None:
        _paste(surface, HEAT[_levels(X[:MOST_TABLE_ROWS, :MOST_TABLE_COLUMNS])], BATCH)
        _write(surface, "a line a row, a column a feature", topleft=(BATCH.x, BATCH.bottom + 8))
    else:
        pictures = _levels(X[:16])[:, layout].transpose(0, 2, 3, 1)
        pictures = pictures if len(layout) == 3 else 255 - pictures[..., [0, 0, 0]]
        for i, (picture, label) in enumerate(zip(pictures, episode.trainee.classes[codes], strict=False)):
            corner = BATCH.x + i % 4 * (PICTURE + GAP), BATCH.y + i // 4 * (PICTURE + GAP + CAPTION)
            area = pygame.Rect(corner, (PICTURE, PICTURE))
            _paste(surface, picture, area)
            pygame.draw.rect(surface, TILE, area, width=1)
            _write(surface, str(label)[:8], midtop=(area.centerx, area.bottom + 4))


def _draw_curves(surface: pygame.Surface, episode: Episode) -> None:
    for percent in range(0, 101, 25):
        y = CURVES.bottom - CURVES.height * percent // 100
        pygame.draw.line(surface, TILE, (CURVES.left, y), (CURVES.right, y))
        _write(surface, f"{percent}%", midright=(CURVES.left - 8, y))
    columns = len(episode.accuracy_history)
    for task, history in enumerate(episode.accuracy_history.T[: episode.task + 1]):
        colour = CLASS_COLOURS[task % len(CLASS_COLOURS)]
        left, right = (
            CURVES.left + CURVES.width * edge / episode.length for edge in episode.edges[task : task + 2]
        )
        pygame.draw.rect(surface, colour, (left, CURVES.bottom + 4, max(1, right - left - 2), 4))
        if right - left > 44:
            _write(surface, f"task {task + 1}", 18, midtop=((left + right) / 2, CURVES.bottom + 12))
        points = [
            (CURVES.left + CURVES.width * (column + 0.5) / columns, CURVES.bottom - CURVES.height * accuracy)
            for column, accuracy in enumerate(history.tolist())
            if not math.isnan(accuracy)
        ]
        for start, end in pairwise(points):
            pygame.draw.aaline(surface, colour, start, end, width=2)
        if points:
            pygame.draw.aacircle(surface, colour, points[-1], 4)


def _draw_actions(surface: pygame.Surface, episode: Episode) -> None:
    lane, width = ACTIONS.height // len(ACTION_NAMES), ACTIONS.width / len(episode.action_history)
    for action, name in enumerate(ACTION_NAMES):
        top = ACTIONS.top + action * lane
        pygame.draw.rect(surface, TILE, (ACTIONS.left, top, ACTIONS.width, lane - 3))
        _write(surface, name, midright=(ACTIONS.left - 8, top + lane / 2 - 1))
        for column in np.flatnonzero(episode.action_history == action).tolist():
            pygame.draw.rect(
                surface, SLATE, (ACTIONS.left + column * width, top, max(2, width - 1), lane - 3)
            )
    _write(surface, "actions taken", midtop=(ACTIONS.centerx, ACTIONS.bottom + 8))
