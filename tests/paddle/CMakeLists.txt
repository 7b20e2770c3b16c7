primfuse_python_test(paddle.Import import_test.py)
