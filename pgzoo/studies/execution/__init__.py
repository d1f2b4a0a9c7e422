"""Trains a study's runs, on this machine or on others."""
