"""Compiled Gibbs weights of the Pitman-Yor process and of the normalized generalized gamma.

Weights come reduced, as log(V(n, k) (n - k)!). The NGG's depend on b = theta tau^sigma. Their
closed form is an alternating sum, which loses all its digits by n = 50. So they are computed as
integrals over x = psi(U_n), whose density is log-concave and proportional to

    (b + sigma x)^(k - 1) (1 - (1 + sigma x / b)^(-1 / sigma))^(n - 1) exp(-x).

References
----------
Pitman (2003), Poisson-Kingman partitions, in Science and Statistics: A Festschrift for Terry Speed.
Trefethen and Weideman (2014), The exponentially convergent trapezoidal rule, SIAM Review 56.
"""

from math import exp, expm1, inf, lgamma, log, sqrt

import numpy as np

from bnp.base import Floats
from bnp.numerics.compiler import jit
from bnp.numerics.scalars import log1mexp, log_gamma_excess, log_rising, log_rising_excess, logrel
from bnp.numerics.variates import log_concave

#: sigma, b, n and k.
type Latent = tuple[float, float, float, float]


@jit
def pitman_yor(sigma: float, theta: float, n: float, k: float) -> float:
    """Return the reduced log of V(n, k) = prod_(0 < i < k) (theta + i sigma) / (theta + 1)_(n - 1).

    The product is set against the first k - 1 factors below it, and (n - k)! against the others,
    so that nothing large cancels when theta or n is large.
    """
    if sigma < 0:
        atoms = round(-theta / sigma)
        if k > atoms:
            return -inf
        opened = (k - 1) * log(-sigma / (theta + 1)) + log_rising(atoms - k + 1, k - 1)
    else:
        opened = (k - 1) * log((theta + sigma) / (theta + 1))
        opened += log_rising_excess((theta + sigma) / sigma, k - 1)
    opened -= log_rising_excess(theta + 1, k - 1)
    low = min(theta + k, n - k + 1)
    high = max(theta + k, n - k + 1)
    return opened + lgamma(low) - log_rising(high, low - 1)


@jit
def pitman_yor_each(sigma: float, theta: float, n: Floats, k: Floats) -> Floats:
    """Evaluate `pitman_yor` at pairs of n and k."""
    return np.array([pitman_yor(sigma, theta, n[i], k[i]) for i in range(n.size)])


@jit
def elapsed(sigma: float, b: float, x: float) -> float:
    """Return log(1 + u / tau) at x = psi(u)."""
    return x / b * logrel(sigma * x / b) if b > 0 else inf


@jit
def log_latent(x: float, args: Latent) -> float:
    """Evaluate the log integrand whose integral over x is the reduced weight."""
    sigma, b, n, k = args
    if x <= 0:
        return -inf
    y = b + sigma * x
    time = elapsed(sigma, b, x)
    if 2 * k <= n + 1:
        return (k - 1) * log(y) + (n - 1) * log1mexp(time) - x - log_rising(n - k + 1, k - 1)
    # With k near n: the same, as a Gamma(n) density times factors near 1, so that nothing cancels.
    gamma = n * (log(x / n) - (x / n - 1)) - log_gamma_excess(n) - log(x)
    return gamma + (n - 1) * log(-y * expm1(-time) / x) + (k - n) * log(y) + lgamma(n - k + 1)


@jit
def _slope(x: float, args: Latent, power: float) -> float:
    """Differentiate log(x^power integrand) in log x."""
    sigma, b, n, k = args
    rise = (k - 1) * sigma + (n - 1) / expm1(elapsed(sigma, b, x))
    return power - x + x / (b + sigma * x) * rise


@jit
def _mode(args: Latent, power: float, tolerance: float) -> float:
    """Maximize x^power times the integrand, by bisection in log x."""
    _, b, n, k = args
    low = 1.0 if power else 1e-3 * min(b, 1.0)
    high = n + k
    while high > low * (1 + tolerance):
        middle = sqrt(low) * sqrt(high)
        if _slope(middle, args, power) > 0:
            low = middle
        else:
            high = middle
    return high


@jit
def latent_nodes(args: Latent) -> tuple[float, Floats, Floats]:
    """Apply the trapezoid rule in log x, outwards from the mode.

    For a smooth integrand that dies at both ends, its error falls exponentially as the step
    shrinks. Return the log integral, the nodes, and weights that add to 1.
    """
    _, _, n, _ = args
    mode = _mode(args, 1.0, 0.1 / sqrt(n))
    curvature = abs(_slope(mode * 0.9999, args, 1.0) - _slope(mode * 1.0001, args, 1.0)) / 2e-4
    step = 1 / sqrt(3 * curvature + 12 * (1 + log(n)) ** 2)  # the second resolves the left edge
    top = log_latent(mode, args)
    nodes = [mode]
    weights = [1.0]
    for signed_step in (-step, step):
        j = 1
        while j == 1 or weights[-1] > 1e-18:
            nodes.append(mode * exp(j * signed_step))
            weights.append(exp(log_latent(nodes[-1], args) - top + j * signed_step))
            j += 1
    total = sum(weights)
    return top + log(mode * step * total), np.array(nodes), np.array(weights) / total


@jit
def ngg(sigma: float, b: float, n: float, k: float) -> float:
    """Return the reduced log weight of a normalized generalized gamma process."""
    if sigma * b == 0 or n == 1:  # the Dirichlet and the stable process are Pitman-Yor's too
        return pitman_yor(sigma, b, n, k)
    return latent_nodes((sigma, b, n, k))[0]


@jit
def ngg_each(sigma: float, b: float, n: Floats, k: Floats) -> Floats:
    """Evaluate `ngg` at pairs of n and k."""
    return np.array([ngg(sigma, b, n[i], k[i]) for i in range(n.size)])


@jit
def ngg_ratios(sigma: float, b: float, n: float, k: Floats) -> Floats:
    """Return V(n, k + 1) / V(n, k), which is the mean of b + sigma x."""
    if sigma * b == 0:
        return b + sigma * k
    out = np.empty(k.size)
    for i in range(k.size):
        _, nodes, weights = latent_nodes((sigma, b, n, k[i]))
        out[i] = b + sigma * np.sum(nodes * weights)
    return out


@jit
def draw_latent(args: Latent, size: int, rng: np.random.Generator) -> Floats:
    """Draw x exactly."""
    _, b, n, k = args
    if b == 0 or n == 1:
        return np.array([rng.standard_gamma(k) for _ in range(size)])
    mode = _mode(args, 0.0, 1e-12)
    out = np.empty(size)
    for i in range(size):
        out[i] = log_concave(log_latent, args, mode, sqrt(mode), rng)
    return out
