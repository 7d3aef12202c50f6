# Builds target/<profile>/driver. Each file in arch-configs/ may set CC and the flags in its `env`.

SOURCES = driver.c
CFLAGS ?= -O2 -Wall -Wextra
# It changes no result, and lets `driftcheck locate` name a line. Without the folder's name, every
# checkout builds the same driver.
DEBUG = -g -fdebug-prefix-map="$$PWD"=.

# The driver is compiled on every run, because make cannot see that a header, a flag or the compiler
# has changed, and a stale driver would pass for the new code. If that gets slow, set CC to "ccache cc".
.PHONY: always

# driver.d lists the sources and headers, so that a record goes stale when one of them is edited.
target/%/driver: always
	mkdir -p $(@D)
	$(CC) $(DEBUG) $(CPPFLAGS) $(CFLAGS) $(SOURCES) -o $@.$$$$ $(LDFLAGS) $(LDLIBS) -lm && mv $@.$$$$ $@
	{ echo '$@: Makefile' && $(CC) $(CPPFLAGS) $(CFLAGS) -MM $(SOURCES); } >$@.d.$$$$ && mv $@.d.$$$$ $@.d
