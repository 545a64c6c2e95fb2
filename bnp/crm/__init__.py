"""Completely random measures: a Levy density, its integrals, its ranked series and its remainder."""

from bnp.crm.families import GeneralizedDirichlet, GeneralizedGamma
from bnp.crm.levy import CRM, Series

__all__ = ["CRM", "GeneralizedDirichlet", "GeneralizedGamma", "Series"]
