"""Seeded MPI programs whose right diagnosis is known by construction. See tests/README.md."""
