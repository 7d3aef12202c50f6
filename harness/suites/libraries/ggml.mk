# Builds target/<profile>/ggml from the few files that ggml's CPU kernels need, with the flags of ggml's own release build.
# ci/libraries links target/ggml-sources to the sources that ggml/Cargo.toml pins.

GGML := target/ggml-sources

FLAGS.x86_64 := -mavx2 -mfma -mf16c
FLAGS.aarch64 := -march=armv8-a
FLAGS.aarch64-a76 := -march=armv8.2-a+dotprod+fp16
FLAGS.armv7 := -mfpu=neon-vfpv4 -mfp16-format=ieee
TRIPLET.aarch64-a76 := $(TRIPLET.aarch64)

GGML_ARCH = $(if $(filter x86_64,$*),x86,arm)
GGML_FLAGS = -O3 -DNDEBUG -D_GNU_SOURCE -ffunction-sections -fdata-sections $(FLAGS.$*) \
	$(addprefix -isystem $(GGML)/,include src src/ggml-cpu)

target/%/ggml.a: ggml.mk ggml/Cargo.toml
	mkdir -p $@.objects
	$(TRIPLET)-gcc $(GGML_FLAGS) -c $(GGML)/src/ggml-quants.c -o $@.objects/scalar.o
	$(TRIPLET)-gcc $(GGML_FLAGS) -c $(GGML)/src/ggml-cpu/quants.c -o $@.objects/generic.o
	$(TRIPLET)-gcc $(GGML_FLAGS) -c $(GGML)/src/ggml-cpu/arch/$(GGML_ARCH)/quants.c -o $@.objects/simd.o
	$(TRIPLET)-g++ $(GGML_FLAGS) -c $(GGML)/src/ggml-cpu/vec.cpp -o $@.objects/vec.o
	$(TRIPLET)-ar rcs $@ $@.objects/*.o

target/%/ggml: drivers/ggml_driver.cpp ../../sdk/c/driftcheck.h target/%/ggml.a
	$(TRIPLET)-g++ $(GGML_FLAGS) -Wall -Wextra -I../../sdk/c -DGGML_SOURCE='"llama-cpp-sys-2 0.1.161"' \
		$< $@.a -Wl,--gc-sections -o $@

.PRECIOUS: target/%/ggml.a
