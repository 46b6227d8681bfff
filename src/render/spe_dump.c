/* Arm SPE in the raw dump of -D. */
#include "hwtrace/spe_packets.h"
#include "render/hwtrace_text.h"

static void print_bits(struct output *out, u64 bits, const char *const *names, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (bits >> i & 1 && names[i])
			output_printf(out, " %s", names[i]);
}

#define PRINT_BITS(out, bits, ...)                                  \
	print_bits(out, bits, (const char *const[]){ __VA_ARGS__ }, \
		   ARRAY_SIZE(((const char *const[]){ __VA_ARGS__ })))

static void print_address(struct output *out, u8 index, u64 payload)
{
	u64 address = payload & SPE_ADDRESS_MASK;

	if (index <= SPE_TARGET)
		output_printf(out, "%s 0x%llx el%llu ns=%llu", index ? "TGT" : "PC", address,
			      payload >> 61 & 3, payload >> 63);
	else if (index == SPE_DATA)
		output_printf(out, "VA 0x%llx", payload);
	else if (index == SPE_PHYSICAL)
		output_printf(out, "PA 0x%llx ns=%llu ch=%llu pat=%llx", address, payload >> 63,
			      payload >> 62 & 1, payload >> 56 & 0xf);
	else
		output_printf(out, "ADDR 0x%llx (%u)", payload, index);
}

static void print_vector_length(struct output *out, u64 payload)
{
	output_printf(out, " EVLEN %u", 32U << (payload >> 4 & 7));
}

static void print_access(struct output *out, u64 payload)
{
	static const char *const registers[] = {
		[0] = " GP-REG", [0x4] = " SIMD-FP", [0x10] = " UNSPEC-REG", [0x30] = " NV-SYSREG"
	};
	u64 subclass = payload & ~1ULL;

	output_text(out, payload & 1 ? "ST" : "LD");
	if (subclass < ARRAY_SIZE(registers) && registers[subclass]) {
		output_text(out, registers[subclass]);
	} else if ((payload & 0xe2) == 0x2) {
		PRINT_BITS(out, payload, [2] = "AT", "EXCL", "AR");
	} else if ((payload & 0xa) == 0x8) {
		print_vector_length(out, payload);
		PRINT_BITS(out, payload, [2] = "PRED", [7] = "SG");
	}
}

static void print_class(struct output *out, u8 index, u64 payload)
{
	if (index == SPE_ACCESS) {
		print_access(out, payload);
	} else if (index == SPE_BRANCH) {
		output_char(out, 'B');
		PRINT_BITS(out, payload, "COND", "IND");
	} else if (index != SPE_OTHER) {
		output_printf(out, "OP-TYPE 0x%llx (%u)", payload, index);
	} else if ((payload & 0x89) == 0x8) {
		output_text(out, "SVE-OTHER");
		print_vector_length(out, payload);
		PRINT_BITS(out, payload, [1] = "FP", "PRED");
	} else {
		output_text(out, payload & 1 ? "OTHER COND-SELECT" : "OTHER INSN-OTHER");
	}
}

static void print_packet(struct output *out, struct spe_packet packet)
{
	static const char *const latencies[] = { "TOT", "ISSUE", "XLAT" };
	static const char *const plain[] = {
		[SPE_BAD] = "Bad packet!", [SPE_PADDING] = "PAD", [SPE_END] = "END"
	};

	switch (packet.kind) {
	case SPE_TIME:
	case SPE_SOURCE:
		output_printf(out, "%s %llu", packet.kind == SPE_TIME ? "TS" : "DATA-SOURCE",
			      packet.payload);
		break;
	case SPE_ADDRESS:
		print_address(out, packet.index, packet.payload);
		break;
	case SPE_COUNTER:
		output_printf(out, "LAT %llu %s", packet.payload,
			      packet.index < ARRAY_SIZE(latencies) ? latencies[packet.index] : "");
		break;
	case SPE_CONTEXT:
		output_printf(out, "CONTEXT 0x%llx el%u", packet.payload, packet.index + 1);
		break;
	case SPE_CLASS:
		print_class(out, packet.index, packet.payload);
		break;
	case SPE_EVENTS:
		output_text(out, "EV");
		PRINT_BITS(out, packet.payload, "EXCEPTION-GEN", "RETIRED", "L1D-ACCESS",
			   "L1D-REFILL", "TLB-ACCESS", "TLB-REFILL", "NOT-TAKEN", "MISPRED",
			   "LLC-ACCESS", "LLC-REFILL", "REMOTE-ACCESS",
			   "ALIGNMENT", [17] = "SVE-PARTIAL-PRED", "SVE-EMPTY-PRED");
		break;
	default:
		output_text(out, plain[packet.kind]);
	}
}

void spe_dump(struct output *out, struct cursor trace)
{
	size_t size = trace.left;

	output_printf(out, ".\n. ... ARM SPE data: size %#zx bytes\n", size);
	while (trace.left) {
		const u8 *start = trace.at;
		size_t left = trace.left;
		struct spe_packet packet = spe_packet_next(&trace);

		while (packet.kind == SPE_PADDING && left - trace.left < PACKET_BYTES_SHOWN &&
		       trace.left && !*trace.at)
			cursor_u8(&trace);
		packet_bytes_print(out, size - left, start, left - trace.left);
		print_packet(out, packet);
		output_char(out, '\n');
	}
}
