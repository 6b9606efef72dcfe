# Unoptimised, the bindings compile much sooner, and prove as much about versions.
cmake_language(DEFER CALL target_compile_options _core PRIVATE -O0)
