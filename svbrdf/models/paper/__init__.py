"""The kinds `paper-2018`, `paper-2019` and `paper-2020`."""
