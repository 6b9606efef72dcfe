find_package(benchmark REQUIRED)

add_executable(bench_kernels kernels.cpp)
target_link_libraries(bench_kernels PRIVATE mdcrbm_host benchmark::benchmark)
target_compile_definitions(bench_kernels PRIVATE MODULE_FOLDER="$<TARGET_FILE_DIR:mdcrbm_baseline>")

add_executable(bench_agent agent.cpp)
target_link_libraries(bench_agent PRIVATE mdcrbm benchmark::benchmark)

add_executable(bench_many_agents many_agents.cpp)
target_link_libraries(bench_many_agents PRIVATE mdcrbm)
