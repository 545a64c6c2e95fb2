"""Compiled tools below the mathematics: interpolation, tabulated densities and random variates."""
