"""The cases that tools/compare_paddle.py saves from Paddle."""
