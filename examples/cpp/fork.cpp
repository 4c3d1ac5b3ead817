// Forks a log, and prints what a side thread would be told. With sidelog installed:
//
//   c++ -std=c++17 examples/cpp/fork.cpp $(pkg-config --cflags --libs sidelog) -o target/fork
//   target/fork examples/sample.jsonl

#include <iostream>

#include <sidelog.hpp>

int main(int argc, char **argv) try {
    if (argc != 2) {
        std::cerr << "usage: fork LOG\n";
        return 2;
    }
    const sidelog::Log log(argv[1]);
    const sidelog::Json fork = log.fork();

    std::cout << "The seed is the parent's first " << fork["keep"].as_int() << " events and "
              << fork["append"].items().size() << " more. Then comes:\n\n"
              << sidelog::boundary_message(fork["snapshot"].as_optional_string()) << '\n';
} catch (const sidelog::Error &error) {
    std::cerr << "fork: " << error.what() << '\n';
    return 1;
}
