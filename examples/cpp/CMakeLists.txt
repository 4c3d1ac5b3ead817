cmake_minimum_required(VERSION 3.16)
project(fork CXX)

find_package(sidelog 1.2 REQUIRED)

add_executable(fork fork.cpp)
target_compile_features(fork PRIVATE cxx_std_17)
target_link_libraries(fork PRIVATE sidelog::sidelog)
