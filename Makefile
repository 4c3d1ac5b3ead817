# Installs the library, its headers, and files for pkg-config and CMake: make install [PREFIX=...] [DESTDIR=...]
# To install as root, run `make` as yourself first; `install` then needs no Rust.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include

LIBRARY := target/plugin/release/libsidelog.$(if $(filter Darwin,$(shell uname)),dylib,so)
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)

# A relative prefix would put paths in sidelog.pc that mean nothing elsewhere. sh leaves `PREFIX=~/x` unexpanded.
ifneq ($(filter-out /%,$(firstword $(LIBDIR)) $(firstword $(INCLUDEDIR))),)
$(error PREFIX, LIBDIR and INCLUDEDIR must be absolute paths)
endif

CMAKEDIR := $(LIBDIR)/cmake/sidelog

# $(call configure,FILE,FOLDER) installs packaging/FILE.in with its blanks filled. To sed, a bare & is the matched text.
configure = sed -e 's|@version@|$(VERSION)|' -e 's|@libdir@|$(subst &,\&,$(LIBDIR))|' \
	-e 's|@includedir@|$(subst &,\&,$(INCLUDEDIR))|' packaging/$(1).in > "$(DESTDIR)$(2)/$(1)" \
	&& chmod 644 "$(DESTDIR)$(2)/$(1)"

.PHONY: all install uninstall

all: $(LIBRARY)

$(LIBRARY): Cargo.toml Cargo.lock build.rs $(shell find src crates/sidelog-abi -type f)
	cargo plugin --locked
	touch $@

install: $(LIBRARY)
	install -d "$(DESTDIR)$(LIBDIR)/pkgconfig" "$(DESTDIR)$(CMAKEDIR)" "$(DESTDIR)$(INCLUDEDIR)/sidelog"
	install -m 755 $(LIBRARY) "$(DESTDIR)$(LIBDIR)"
	install -m 644 include/sidelog.h include/sidelog.hpp "$(DESTDIR)$(INCLUDEDIR)"
	install -m 644 include/sidelog/*.hpp "$(DESTDIR)$(INCLUDEDIR)/sidelog"
	$(call configure,sidelog.pc,$(LIBDIR)/pkgconfig)
	$(call configure,sidelog-config.cmake,$(CMAKEDIR))
	$(call configure,sidelog-config-version.cmake,$(CMAKEDIR))

uninstall:
	rm -f "$(DESTDIR)$(LIBDIR)/$(notdir $(LIBRARY))" "$(DESTDIR)$(LIBDIR)/pkgconfig/sidelog.pc" \
		"$(DESTDIR)$(CMAKEDIR)/sidelog-config.cmake" "$(DESTDIR)$(CMAKEDIR)/sidelog-config-version.cmake" \
		$(patsubst include/%,"$(DESTDIR)$(INCLUDEDIR)/%",$(wildcard include/sidelog.* include/sidelog/*))
	-rmdir "$(DESTDIR)$(INCLUDEDIR)/sidelog" "$(DESTDIR)$(CMAKEDIR)"
