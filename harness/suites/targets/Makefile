# Builds target/<name>/driver from driver.c and kernels/<name>.c, or the KERNELS that a profile names.
# Each profile sets CC in its `env`.

CFLAGS ?= -O2 -Wall -Wextra
KERNELS ?= $*

# As in the Makefile that `init` writes, the driver is compiled on every run.
.PHONY: always

target/%/driver: always
	mkdir -p $(@D)
	$(CC) -g $(CFLAGS) -I../../sdk/c driver.c kernels/$(KERNELS).c -o $@.$$$$ $(LDFLAGS) $(LDLIBS) -lm && mv $@.$$$$ $@
