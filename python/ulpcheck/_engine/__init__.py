"""Runs jobs on a back end, and builds reports from their tallies."""
