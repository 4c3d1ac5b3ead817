# Installs the library, its headers and a pkg-config file: make install [PREFIX=...] [DESTDIR=...]
# To install as root, run `make` as yourself first; `install` then needs no Rust.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include

LIBRARY := target/plugin/release/libsidelog.so
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)

# A relative prefix would put paths in sidelog.pc that mean nothing elsewhere. sh leaves `PREFIX=~/x` unexpanded.
ifneq ($(filter-out /%,$(firstword $(LIBDIR)) $(firstword $(INCLUDEDIR))),)
$(error PREFIX, LIBDIR and INCLUDEDIR must be absolute paths)
endif

.PHONY: all install uninstall

all: $(LIBRARY)

$(LIBRARY): Cargo.toml Cargo.lock build.rs $(shell find src crates/sidelog-abi -type f)
	cargo plugin --locked
	touch $@

install: $(LIBRARY)
	install -d "$(DESTDIR)$(LIBDIR)/pkgconfig" "$(DESTDIR)$(INCLUDEDIR)/sidelog"
	install -m 755 $(LIBRARY) "$(DESTDIR)$(LIBDIR)"
	install -m 644 include/sidelog.h include/sidelog.hpp "$(DESTDIR)$(INCLUDEDIR)"
	install -m 644 include/sidelog/*.hpp "$(DESTDIR)$(INCLUDEDIR)/sidelog"
	printf '%s\n' 'libdir=$(LIBDIR)' 'includedir=$(INCLUDEDIR)' '' 'Name: sidelog' \
		'Description: Side questions, display blocks, replay and history for AI-agent hosts' \
		'Version: $(VERSION)' 'Cflags: -I"$${includedir}"' 'Libs: -L"$${libdir}" -lsidelog' \
		| install -m 644 /dev/stdin "$(DESTDIR)$(LIBDIR)/pkgconfig/sidelog.pc"

uninstall:
	rm -f "$(DESTDIR)$(LIBDIR)/libsidelog.so" "$(DESTDIR)$(LIBDIR)/pkgconfig/sidelog.pc" \
		$(patsubst include/%,"$(DESTDIR)$(INCLUDEDIR)/%",$(wildcard include/sidelog.* include/sidelog/*))
	-rmdir "$(DESTDIR)$(INCLUDEDIR)/sidelog"
