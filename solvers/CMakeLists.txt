crema_glob(sources *.cc */*.cc)
target_sources(crema_library PRIVATE ${sources})
