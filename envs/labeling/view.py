"""Draws the pool on its two principal components, beside the learning curve."""

from itertools import pairwise

import numpy as np

from gymloom.envs.drawing import INK, WHITE, text
from gymloom.envs.window import as_surface, pygame
lazy from gymloom.envs.labeling.env import LabelingEnv
lazy from gymloom.envs.labeling.episode import Episode

WIDTH, HEIGHT = 880, 496
POOL = pygame.Rect(16, 48, 432, 404)
CURVE = pygame.Rect(516, 56, 340, 372)
MOST_DOTS, DOT_SIZE = 3000, 7

GREY, LINE = (134, 142, 150), (226, 229, 233)
CLASS_COLOURS = [
    pygame.Color(f"#{code}")
    for code in (
        "1f6fb5",
        "e8790c",
        "2b9348",
        "d62839",
        "8452b8",
        "8c5a3c",
        "e05fb0",
        "56606b",
        "b0a100",
        "10a8b8",
    )
]


class LabelingView:
    def frame(self, env: LabelingEnv) -> np.ndarray:
        frame = np.full((HEIGHT, WIDTH, 3), 255, dtype=np.uint8)
        surface = as_surface(frame)
        surface.blit(text(env._text(), 26), (16, 16))
        self._draw_pool(surface, env.episode)
        self._draw_legend(surface)
        self._draw_curve(surface, env.episode, env.budget)
        return frame

    def _write(self, surface: pygame.Surface, words: str, **anchor: tuple[float, float]) -> None:
        image = text(words, 20)
        surface.blit(image, image.get_rect(**anchor))

    def _draw_pool(self, surface: pygame.Surface, episode: Episode) -> None:
        labeler, pool = episode.labeler, episode.labeler.pool
        plane = np.zeros((len(pool.codes), 2))
        leading = pool.geometry.embedding[:, :2]
        plane[:, : leading.shape[1]] = leading
        # Outliers go to the border, so that they don't squeeze the rest.
        low, high = np.percentile(plane, [0.2, 99.8], axis=0)
        shares = np.divide(plane - low, high - low, out=np.full(plane.shape, 0.5), where=high > low)
        inner = POOL.inflate(-28, -28)
        places = shares.clip(0, 1) * (inner.width, -inner.height) + inner.bottomleft
        pygame.draw.rect(surface, LINE, POOL, width=1)
        corners = (places[:MOST_DOTS] - DOT_SIZE // 2).astype(int).tolist()
        if pool.n_classes:
            pale = [_dot(colour.lerp(WHITE, 0.55)) for colour in CLASS_COLOURS]
            dots = [pale[label % len(pale)] for label in labeler.predict()[:MOST_DOTS].tolist()]
        else:
            dots = [_dot(pygame.Color(GREY))] * len(corners)
        surface.fblits(zip(dots, corners, strict=True))
        for row in pool.trained.tolist():
            _labelled(surface, CLASS_COLOURS[episode.answers[row] % len(CLASS_COLOURS)], places[row].tolist())
        for row in episode.last_rows.tolist():
            pygame.draw.aacircle(surface, INK, places[row].tolist(), 11, width=2)

    def _draw_legend(self, surface: pygame.Surface) -> None:
        y = POOL.bottom + 22
        pygame.draw.aacircle(surface, GREY, (POOL.left + 6, y), 2)
        self._write(surface, "predicted class", midleft=(POOL.left + 16, y))
        _labelled(surface, pygame.Color(GREY), [POOL.left + 160, y])
        self._write(surface, "labelled", midleft=(POOL.left + 174, y))
        pygame.draw.aacircle(surface, INK, (POOL.left + 276, y), 11, width=2)
        self._write(surface, "last query", midleft=(POOL.left + 294, y))

    def _draw_curve(self, surface: pygame.Surface, episode: Episode, budget: int) -> None:
        for percent in range(0, 101, 20):
            y = CURVE.bottom - CURVE.height * percent // 100
            pygame.draw.line(surface, LINE, (CURVE.left, y), (CURVE.right, y))
            self._write(surface, f"{percent}%", midright=(CURVE.left - 8, y))
        for spent in {0, budget // 2, budget}:
            self._write(
                surface, str(spent), midtop=(CURVE.left + CURVE.width * spent / budget, CURVE.bottom + 8)
            )
        self._write(surface, "test accuracy by labels spent", center=(CURVE.centerx, POOL.bottom + 22))
        points = [
            (CURVE.left + CURVE.width * spent / budget, CURVE.bottom - CURVE.height * accuracy)
            for spent, accuracy in zip(episode.spent, episode.test_accuracy, strict=True)
        ]
        for start, end in pairwise(points):
            pygame.draw.aaline(surface, CLASS_COLOURS[0], start, end, width=2)
        pygame.draw.aacircle(surface, CLASS_COLOURS[0], points[-1], 4)


def _dot(colour: pygame.Color) -> pygame.Surface:
    image = pygame.Surface((DOT_SIZE, DOT_SIZE), pygame.SRCALPHA)
    image.fill((colour.r, colour.g, colour.b, 0))
    pygame.draw.aacircle(image, colour, (DOT_SIZE // 2, DOT_SIZE // 2), 2)
    return image


def _labelled(surface: pygame.Surface, colour: pygame.Color, place: list[float]) -> None:
    pygame.draw.aacircle(surface, INK, place, 6)
    pygame.draw.aacircle(surface, colour, place, 5)
