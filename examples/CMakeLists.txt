# minilm/ is a project of its own, since it downloads its model.
add_subdirectory(custom_op)
add_subdirectory(demo)
add_subdirectory(image)
