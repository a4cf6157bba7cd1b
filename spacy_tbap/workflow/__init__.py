"""Recipes, and the steps that project.yml calls."""
