# Builds target/<profile>/driver from the sources that ci/libraries has put in target/sources.

DSP = target/sources
SDK = ../../../sdk/c
LIBRARY = BasicMathFunctions/arm_dot_prod_f32.c BasicMathFunctions/arm_dot_prod_q7.c CommonTables/arm_common_tables.c \
	CommonTables/arm_mve_tables.c FastMathFunctions/arm_vexp_f32.c FastMathFunctions/arm_vlog_f32.c \
	MatrixFunctions/arm_mat_mult_f32.c
# __GNUC_PYTHON__ is the library's switch for building without CMSIS-Core.
FLAGS = -O2 -fdata-sections -ffunction-sections -Wl,--gc-sections \
	-flax-vector-conversions -D__GNUC_PYTHON__ -DARM_MATH_LOOPUNROLL -I$(DSP)/Include -I$(DSP)/PrivateInclude -I$(SDK)

.PHONY: always

target/%/driver: always
	mkdir -p $(@D)
	$(CC) -g $(FLAGS) driver.c $(SDK)/cortex-m.c $(LIBRARY:%=$(DSP)/Source/%) -Wl,--section-start=.vectors=0 -lm -o $@
