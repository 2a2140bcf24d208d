"""Tests that break things under the agent."""
