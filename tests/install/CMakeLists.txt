# A project of its own, which knows Flopcast only as an installed package.
cmake_minimum_required(VERSION 3.24)
project(cheapest_plan LANGUAGES CXX)

find_package(flopcast 0.1 REQUIRED)
add_executable(cheapest_plan cheapest_plan.cpp)
target_link_libraries(cheapest_plan PRIVATE flopcast::flopcast)
