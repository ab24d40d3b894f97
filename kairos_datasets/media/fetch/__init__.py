"""Asking YouTube and Bilibili about a source, and downloading it."""
