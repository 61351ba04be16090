"""Looks into an answer that has failed, for the cause or the line. It decides no verdict."""
