crema_glob(sources *.cc)
target_sources(crema_runtime PRIVATE ${sources})
