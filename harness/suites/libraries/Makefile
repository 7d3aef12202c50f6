# Builds the C and C++ library drivers, as target/<arch>/<library>, against the sysroots that
# ci/libraries unpacks.

TRIPLET.x86_64 := x86_64-linux-gnu
TRIPLET.aarch64 := aarch64-linux-gnu
TRIPLET.armv7 := arm-linux-gnueabihf

TRIPLET = $(TRIPLET.$*)
SYSROOT = target/$*/sysroot
VERSION = '"$(file <$(SYSROOT)/$(1).version)"'

# An RPATH, unlike a RUNPATH, also finds the libraries' own dependencies.
COMMON = -O2 -Wall -Wextra -I../../sdk/c -isystem $(SYSROOT)/usr/include -isystem $(SYSROOT)/usr/include/$(TRIPLET) \
	-L$(SYSROOT)/usr/lib/$(TRIPLET) -Wl,-rpath-link,$(SYSROOT)/usr/lib/$(TRIPLET) \
	-Wl,--disable-new-dtags,-rpath,'$$ORIGIN/sysroot/usr/lib/$(TRIPLET)'

.PHONY: all
all: $(foreach arch,x86_64 aarch64 armv7,target/$(arch)/xnnpack)
all: $(foreach arch,aarch64 armv7,target/$(arch)/acl target/$(arch)/armnn)
all: $(foreach profile,x86_64 aarch64 aarch64-a76 armv7,target/$(profile)/ggml)

include ggml.mk

target/%/xnnpack: drivers/xnnpack_driver.c ../../sdk/c/driftcheck.h Makefile target/%/sysroot/libxnnpack0.version
	$(TRIPLET)-gcc $< -o $@ $(COMMON) -DXNNPACK_VERSION=$(call VERSION,libxnnpack0) -lXNNPACK

target/%/acl: drivers/acl_driver.cpp ../../sdk/c/driftcheck.h Makefile target/%/sysroot/libarm-compute20.version
	$(TRIPLET)-g++ -std=c++14 $< -o $@ $(COMMON) -DACL_VERSION=$(call VERSION,libarm-compute20) \
		-larm_compute -larm_compute_core

# Arm NN loads its backend from a folder, which it wants as an absolute path.
target/%/armnn: drivers/armnn_driver.cpp ../../sdk/c/driftcheck.h Makefile target/%/sysroot/libarmnn22.version
	$(TRIPLET)-g++ -std=c++14 $< -o $@ $(COMMON) -Wno-psabi -DARMNN_RELEASE=$(call VERSION,libarmnn22) \
		-DARMNN_BACKENDS='"$(CURDIR)/$(SYSROOT)/usr/lib/$(TRIPLET)/armnn22"' -larmnn

.PRECIOUS: target/%.version
target/%.version:
	$(error $(@D) is missing; run ci/libraries to fetch it)
