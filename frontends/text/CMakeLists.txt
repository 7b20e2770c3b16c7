primfuse_layer(text
  SOURCES builtins.cpp calls.cpp funcs.cpp interpreter.cpp lexer.cpp parse_text.cpp parser.cpp
          print_text.cpp spelling.cpp value.cpp value_names.cpp
  USES primfuse_decomp
  PRIVATE primfuse_files)
