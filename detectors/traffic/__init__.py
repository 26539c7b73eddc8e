"""The three levels of Jiang et al. 2010: point, sequence and co-occurrence anomalies."""
