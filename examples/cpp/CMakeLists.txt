cmake_minimum_required(VERSION 3.16)
project(fork CXX)

find_package(PkgConfig REQUIRED)
pkg_check_modules(SIDELOG REQUIRED IMPORTED_TARGET sidelog>=1.0)

add_executable(fork fork.cpp)
target_compile_features(fork PRIVATE cxx_std_17)
target_link_libraries(fork PRIVATE PkgConfig::SIDELOG)
