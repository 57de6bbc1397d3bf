"""Importing the data exports of ChatGPT and Claude.ai."""
