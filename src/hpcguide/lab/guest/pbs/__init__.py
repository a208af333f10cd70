"""A stand-in for PBS Professional over the lab's Slurm, modelled on OpenPBS.

It runs inside the lab, with only the standard library. Errors are in OpenPBS's words wherever it
has some. What PBS documents and this does not implement is refused, never ignored.
"""
