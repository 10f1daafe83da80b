"""Where the pool's rows lie, measured against a bounded sample of them, so memory stays linear."""

from functools import cached_property

import numpy as np
from scipy import sparse

from gymloom.learners import PCA, GaussianMixture
from gymloom.learners.active.encoding import Matrix, dense

N_REFERENCES = 512
N_COMPONENTS = 16
BLOCK = 2**22  # distances held at once
MOST_COMPARED = 2048  # labelled rows that a sample is compared with
WIDTH = 0.25  # of the similarity kernel, as a share of the median squared distance


def squared_norms(matrix: Matrix) -> np.ndarray:
    if isinstance(matrix, np.ndarray):
        return np.einsum("ij,ij->i", matrix, matrix)
    return matrix.multiply(matrix).sum(axis=1)


def squared_distances(a: Matrix, b: Matrix, a_norms: np.ndarray | None = None) -> np.ndarray:
    distances = dense(a @ b.T)
    distances *= -2
    distances += (squared_norms(a) if a_norms is None else a_norms)[:, None]
    distances += squared_norms(b)
    return np.maximum(distances, 0, out=distances)


class Nearest:
    """Each point's squared distance to the nearest of some pool rows, updated as that set grows."""

    def __init__(self, points: Matrix, pool: Matrix) -> None:
        self._points, self._norms, self._pool = points, squared_norms(points), pool
        self._included = np.zeros(pool.shape[0], dtype=bool)
        self._size = 0
        self._distances = np.full(points.shape[0], np.inf)

    def to(self, rows: np.ndarray) -> np.ndarray:
        new = rows[~self._included[rows]]
        if len(rows) - len(new) < self._size:
            self._included[:], self._distances[:], new = False, np.inf, rows
        step = max(1, BLOCK // len(self._norms))
        for start in range(0, len(new), step):
            block = squared_distances(self._points, self._pool[new[start : start + step]], self._norms)
            np.minimum(self._distances, block.min(axis=1), out=self._distances)
        self._included[new], self._size = True, len(rows)
        return self._distances


class Geometry:
    """Each part is computed when a strategy first asks for it, and from the inputs alone."""

    def __init__(self, matrix: Matrix, seed: int) -> None:
        self.matrix, self.seed = matrix, seed
        self.is_small = matrix.shape[0] <= N_REFERENCES

    @cached_property
    def references(self) -> np.ndarray:
        """The rows that stand for the pool: all of a small one, or a random sample."""
        n = self.matrix.shape[0]
        if self.is_small:
            return np.arange(n)
        return np.sort(np.random.default_rng(self.seed).choice(n, N_REFERENCES, replace=False))

    @cached_property
    def directions(self) -> Matrix:
        """Each row with a 1 appended, at length 1. Similarity is measured between these.

        By plain distance, in many dimensions, the rows near the mean are close to everything, and they
        say little to a classifier.
        """
        scales = 1 / np.sqrt(squared_norms(self.matrix) + 1)
        if isinstance(self.matrix, np.ndarray):
            return np.column_stack([self.matrix * scales[:, None], scales])
        blocks = [sparse.diags_array(scales, format="csr") @ self.matrix, sparse.csr_array(scales[:, None])]
        return sparse.hstack(blocks, format="csr")

    @cached_property
    def points(self) -> Matrix:
        return self.directions[self.references]

    @cached_property
    def nearest_of_references(self) -> Nearest:
        return Nearest(self.points, self.directions)

    @cached_property
    def nearest_of_all(self) -> Nearest:
        return Nearest(self.matrix, self.matrix)

    @cached_property
    def _width(self) -> float:
        distances = squared_distances(self.points, self.points[:: 1 + len(self.references) // 64])
        apart = distances[distances > 1e-12]
        return WIDTH * float(np.median(apart)) if len(apart) else 1.0

    def kernel(self, distances: np.ndarray) -> np.ndarray:
        """Similarity from squared distance: 1 at the same place, falling to 0."""
        return np.exp(distances / -self._width)

    def similarity(self, rows: np.ndarray) -> np.ndarray:
        """A (references, rows) table."""
        distances = squared_distances(self.points, self.directions[rows])
        return self.kernel(distances.astype(np.float32, order="C"))

    @cached_property
    def similarity_of_references(self) -> np.ndarray:
        return self.similarity(self.references)

    def covered(self, rows: np.ndarray) -> np.ndarray:
        """Each reference's similarity to the nearest of `rows`."""
        return self.kernel(self.nearest_of_references.to(rows))

    def among(self, rows: np.ndarray, labelled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The similarity of `rows` to one another, and of each to the nearest of `labelled`."""
        labelled = labelled[:: -1 - len(labelled) // MOST_COMPARED]
        distances = squared_distances(
            self.directions[rows], self.directions[np.concatenate([rows, labelled])]
        )
        similarity = self.kernel(distances[:, : len(rows)].astype(np.float32, order="C"))
        return similarity, self.kernel(distances[:, len(rows) :].min(axis=1, initial=np.inf))

    @cached_property
    def embedding(self) -> np.ndarray:
        """Every row along the references' leading principal components."""
        matrix, points = self.matrix, self.matrix[self.references]
        if sparse.issparse(matrix):
            # The commonest columns keep the dense copy small.
            uses = np.bincount(points.indices, minlength=points.shape[1])
            common = np.argsort(-uses, kind="stable")[:N_REFERENCES]
            matrix, points = matrix[:, common], points[:, common].toarray()
        if not np.ptp(points, axis=0).any():
            return np.zeros((matrix.shape[0], 1))
        # LAPACK's SVD now and then fails to converge on one-hot columns, which are linearly dependent.
        solver = "covariance_eigh" if points.shape[1] <= N_REFERENCES else "randomized"
        pca = PCA(min(N_COMPONENTS, *points.shape), svd_solver=solver, random_state=self.seed).fit(points)
        return matrix @ pca.components_.T - pca.mean_ @ pca.components_.T

    @cached_property
    def density(self) -> np.ndarray:
        """Each row's density under a Gaussian mixture, as a rank in (0, 1]: raw ones span decades."""
        sample = self.embedding[self.references]
        n_components = min(8, 1 + len(np.unique(sample, axis=0)) // 20)
        mixture = GaussianMixture(
            n_components, covariance_type="diag", reg_covar=1e-2, random_state=self.seed
        )
        log_density = mixture.fit(sample).score_samples(self.embedding)
        return np.searchsorted(np.sort(log_density), log_density, side="right") / len(log_density)
