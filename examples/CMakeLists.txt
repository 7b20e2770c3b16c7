# chat/, minilm/ and speech/ are projects of their own, since they download their models.
add_subdirectory(custom_op)
add_subdirectory(demo)
add_subdirectory(image)
add_subdirectory(training)
