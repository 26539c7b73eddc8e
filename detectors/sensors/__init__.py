"""Faulty sensor nodes, found from their ellipsoids (Moshtaghi et al. 2011)."""
