"""RBSMF in plain NumPy float64, transcribed from docs/method.md. It shares no code with the package."""

import numpy as np


def hx_prox(b, lam):
    a = np.maximum((b - 1 + np.sqrt(np.maximum((b + 1) ** 2 - 4 * lam, 0))) / 2, 0)
    return np.where(lam * np.log1p(a) + (a - b) ** 2 / 2 < b**2 / 2, a, 0)


def project(target, u, rounds=50, tol=1e-2):
    """The nearest bi-stochastic matrix, and its multipliers. Overwrites the target's diagonal."""
    np.fill_diagonal(target, -np.inf)
    s = np.empty_like(target)

    def clip_at(u):
        np.subtract(target, u, out=s)
        np.subtract(s, u[:, None], out=s)
        np.maximum(s, 0, out=s)
        return s.sum(axis=1)

    sums = clip_at(u)
    for _ in range(rounds):
        if np.abs(sums - 1).max() < tol:
            break
        counts = np.count_nonzero(s, axis=1)
        empty = counts == 0
        move = (sums - 1) / (2 * np.maximum(counts, 1))
        move[empty] += (target[empty] - u).max(axis=1) - u[empty]
        u = u + move
        sums = clip_at(u)
    if np.abs(sums - 1).max() >= tol:
        r = np.maximum(sums, 1) ** -0.5
        s *= r
        s *= r[:, None]
    return s, u


class Fit:
    """Algorithm 2 from the partition `start`."""

    def __init__(self, x, h, start, alpha, beta, rho=1.03):
        self.x, self.h, self.alpha, self.beta, self.rho = x, h, alpha, beta, rho
        sizes = np.bincount(start)
        self.v = self.z = np.eye(len(sizes))[start] / np.sqrt(sizes)
        self.u = x.T @ self.v
        self.misfit = x - self.v @ self.u.T
        self.s, self.shifts = project(h.copy(), np.zeros(len(x)))
        self.y1, self.y2 = np.zeros_like(self.v), np.zeros_like(x)
        r = np.linalg.norm(self.misfit, axis=1)
        self.mu_e = 2 * np.median(1 / (r * (1 + r)))
        means = (self.u / np.sqrt(sizes)).T
        apart = np.sort(((means[:, None] - means) ** 2).sum(axis=2), axis=1)[:, 1]
        self.mu_z = 1.5 * alpha + self.mu_e * max(np.median(sizes * apart) / 2, 1)

    def step(self):
        """Returns the largest violation of a constraint."""
        x, alpha, mu_e, mu_z = self.x, self.alpha, self.mu_e, self.mu_z
        degrees = self.s.sum(axis=1)[:, None]
        dual = self.y2 / mu_e
        q = self.misfit + dual
        norms = np.linalg.norm(q, axis=1)
        e = q * (hx_prox(norms, 1 / mu_e) / np.maximum(norms, 1e-300))[:, None]
        a = x - e + dual
        u = a.T @ self.v
        p = mu_z * self.z + self.y1 + mu_e * (a @ u) - alpha * (degrees * self.z - self.s @ self.z)
        f, _, gt = np.linalg.svd(p, full_matrices=False)
        v = f @ gt
        z = np.maximum(v - (self.y1 + alpha * (degrees * v - self.s @ v)) / mu_z, 0)
        half = (alpha / (4 * self.beta) * v) @ z.T
        self.s, self.shifts = project(self.h + half + half.T, self.shifts)
        self.misfit = x - v @ u.T
        gap = self.misfit - e
        self.y1, self.y2 = self.y1 + mu_z * (z - v), self.y2 + mu_e * gap
        self.u, self.v, self.z, self.mu_e, self.mu_z = u, v, z, self.rho * mu_e, self.rho * mu_z
        return max(np.abs(z - v).max(), np.abs(gap).max())

    def objective(self):
        laplacian = np.diag(self.s.sum(axis=1)) - self.s
        fit = np.log1p(np.linalg.norm(self.misfit, axis=1)).sum()
        smoothness = np.trace(self.v.T @ laplacian @ self.v)
        return fit + self.alpha * smoothness + self.beta * ((self.s - self.h) ** 2).sum()

    def run(self, tol=1e-2, max_steps=500):
        """Returns the number of steps taken."""
        return next((step for step in range(1, max_steps) if self.step() < tol), max_steps)
