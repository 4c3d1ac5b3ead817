// This program's own `sidelog_get_api` stands in for that of a library with a shorter table.

#include "check.hpp"

const sidelog_api *sidelog_get_api(std::uint32_t) {
    static sidelog_api table;
    table.size = sizeof table - sizeof(sidelog_pure);
    return &table;
}

int main() {
    const sidelog::Error error = thrown_by([] { sidelog::Log(); });
    assert(error.code() == sidelog::Code::unsupported && !error.line());
    assert(contains(error.what(), "install the release"));
}
