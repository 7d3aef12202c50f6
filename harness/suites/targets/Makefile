# Builds target/<name>/driver from driver.c and kernels/<name>.c. Each profile sets CC in its `env`.

CFLAGS ?= -O2 -Wall -Wextra

# As in the Makefile that `init` writes, the driver is compiled on every run.
.PHONY: always

target/%/driver: always
	mkdir -p $(@D)
	$(CC) $(CFLAGS) -I../../sdk/c driver.c kernels/$*.c -o $@.$$$$ -lm && mv $@.$$$$ $@
