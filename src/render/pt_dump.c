/* Intel PT in the raw dump of -D. */
#include "hwtrace/pt_packets.h"
#include "render/hwtrace_text.h"

#define LINE_WITH_PADDING 8

static void print_bits(struct output *out, const struct pt_packet_tnt *bits)
{
	output_text(out, "TNT ");
	for (u8 left = bits->bit_size; left--;)
		output_char(out, bits->payload >> left % 64 & 1 ? 'T' : 'N');
	output_printf(out, " (%u)", bits->bit_size);
}

static void print_mode(struct output *out, const struct pt_packet_mode *mode, u8 payload)
{
	if (mode->leaf == pt_mol_tsx)
		output_printf(out, "MODE.TSX TXAbort:%u InTX:%u", mode->bits.tsx.abrt,
			      mode->bits.tsx.intx);
	else
		output_printf(out, "MODE.Exec IF:%u %u", payload >> 2 & 1,
			      mode->bits.exec.csl ? 64 :
			      mode->bits.exec.csd ? 32 :
						    16);
}

static void print_packet(struct output *out, const struct pt_packet *packet, const u8 *bytes)
{
	static const struct {
		const char *name;
		u8 skipped; /* the bytes before a payload that is shown as one number, or 0 */
	} kinds[ppt_ptw + 1] = {
		[ppt_pad] = { "PAD" },
		[ppt_psb] = { "PSB" },
		[ppt_psbend] = { "PSBEND" },
		[ppt_fup] = { "FUP", 1 },
		[ppt_tip] = { "TIP", 1 },
		[ppt_tip_pge] = { "TIP.PGE", 1 },
		[ppt_tip_pgd] = { "TIP.PGD", 1 },
		[ppt_vmcs] = { "VMCS", 2 },
		[ppt_tsc] = { "TSC", 1 },
		[ppt_mtc] = { "MTC", 1 },
		[ppt_stop] = { "TraceSTOP" },
		[ppt_ovf] = { "OVF" },
		[ppt_mnt] = { "MNT", 3 },
		[ppt_mwait] = { "MWAIT", 2 },
		[ppt_pwre] = { "PWRE", 2 },
		[ppt_pwrx] = { "PWRX", 2 },
		[ppt_ptw] = { "PTWRITE", 2 },
		[ppt_exstop] = { "EXSTOP" },
	};
	const __typeof__(packet->payload) *it = &packet->payload;
	size_t skipped = packet->type < ARRAY_SIZE(kinds) ? kinds[packet->type].skipped : 0;
	u64 payload = 0;

	for (size_t i = packet->size; skipped && i-- > skipped;)
		payload = payload << 8 | bytes[i];
	if (packet->type == ppt_tnt_8 || packet->type == ppt_tnt_64)
		print_bits(out, &it->tnt);
	else if (packet->type == ppt_mode)
		print_mode(out, &it->mode, bytes[1]);
	else if (packet->type == ppt_pip)
		output_printf(out, "PIP 0x%llx (NR=%u)", (u64)it->pip.cr3 >> 5, it->pip.nr);
	else if (packet->type == ppt_tma)
		output_printf(out, "TMA CTC 0x%x FC 0x%x", it->tma.ctc, it->tma.fc);
	else if (packet->type == ppt_cbr || packet->type == ppt_cyc)
		output_printf(out, packet->type == ppt_cbr ? "CBR 0x%llx" : "CYC 0x%llx",
			      packet->type == ppt_cbr ? it->cbr.ratio : (u64)it->cyc.value);
	else if (packet->type >= ARRAY_SIZE(kinds) || !kinds[packet->type].name)
		output_text(out, "Bad packet!");
	else if (!skipped)
		output_text(out, kinds[packet->type].name);
	else if (packet->size == skipped)
		output_printf(out, "%s no ip", kinds[packet->type].name);
	else
		output_printf(out, "%s 0x%llx", kinds[packet->type].name, payload);
	if (packet->type == ppt_ptw || packet->type == ppt_exstop)
		output_printf(out, " IP:%u", bytes[1] >> 7);
}

struct error *pt_dump(struct output *out, struct cursor trace)
{
	SCOPED(pt_cursor_close) struct pt_cursor cursor = { 0 };

	TRY(pt_cursor_open(&cursor));
	pt_cursor_set(&cursor, trace.at, trace.left);
	output_printf(out, ".\n. ... Intel Processor Trace data: size %zu bytes\n", trace.left);
	for (size_t at = 0, size; at < trace.left; at += size) {
		const u8 *bytes = trace.at + at;
		struct pt_packet packet;

		pt_cursor_seek(&cursor, at);
		if (pt_cursor_next(&cursor, &packet))
			packet = (struct pt_packet){ ppt_invalid, 1 };
		/* Zeros share the line of the packet before them. */
		for (size = packet.size; packet.type && size < LINE_WITH_PADDING &&
					 at + size < trace.left && !bytes[size];)
			size++;
		packet_bytes_print(out, at, bytes, size);
		print_packet(out, &packet, bytes);
		output_char(out, '\n');
	}
	return NULL;
}
