# minilm/ is a project of its own, since it downloads its model.
add_subdirectory(demo)
