"""Fetching materials from public libraries: one module a provider."""
