# Each file in arch-configs/ names its compiler, and builds target/<profile>/driver.

CFLAGS ?= -O2 -Wall -Wextra

target/%/driver: driver.c driftcheck.h Makefile arch-configs/%.toml
	mkdir -p $(@D)
	$(CC) $(CFLAGS) driver.c -o $@ -lm
