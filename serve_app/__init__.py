"""Retentive: a self-hosted memory service for AI agents."""
