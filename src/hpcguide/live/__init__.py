"""`hpcguide site live`: hold a handbook against a real allocation, in a real person's account.

This is installed on login nodes, so it imports nothing that needs a compiled wheel.
It uses no terminal either, since the lab's prompt marks need bash 5.1.
"""
