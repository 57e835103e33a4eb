# The options and libraries that the SEAL tree's own CMake gives its users. An official release has none.
set(_sealjet_tree_compile_options [==[%TREE_COMPILE_OPTIONS%]==])
if(_sealjet_tree_compile_options)
    set(_sealjet_tree_compile_options "$<$<COMPILE_LANGUAGE:CXX>:SHELL:${_sealjet_tree_compile_options}>")
endif()
separate_arguments(_sealjet_tree_libraries UNIX_COMMAND [==[%TREE_LINK_OPTIONS%]==])
