/* CoreSight in the raw dump of -D, in OpenCSD's words. */
#include "base/library.h"
#include "hwtrace/etm_units.h"
#include "render/hwtrace_text.h"

#define LONGEST_TEXT 512

struct printer {
	struct output *out;
	const struct etm_tree *tree;
	u8 id;
};

static ocsd_datapath_resp_t print_packet(const void *context, ocsd_datapath_op_t operation,
					 ocsd_trc_index_t index, const void *packet)
{
	const struct printer *printer = context;
	char text[LONGEST_TEXT];

	/* ETE's packets are of the same type. */
	if (operation == OCSD_OP_DATA &&
	    !LIBRARY_CALL(printer->tree->library, ocsd_pkt_str, OCSD_PROTOCOL_ETMV4I, packet, text,
			  sizeof(text)))
		output_printf(printer->out, "\tIdx:%llu; ID:%x;\t%s\n", (u64)index, printer->id,
			      text);
	return OCSD_RESP_CONT;
}

struct error *etm_dump(struct output *out, const struct aux_index *aux,
		       const struct trace_record *piece, struct cursor trace)
{
	SCOPED(etm_tree_close) struct etm_tree tree = { 0 };
	struct printer printers[ETM_ID_COUNT];
	const struct aux_stream *stream = NULL;

	output_printf(out, "\n. ... CoreSight Trace data: size %#zx bytes\n", trace.left);
	vector_foreach(each, &aux->streams)
		if (aux->by_cpu ? (*each)->cpu == piece->cpu : (*each)->tid == piece->tid)
			stream = *each;
	if (!stream || aux->type != TRACE_CORESIGHT || !etm_can_decode(aux))
		return NULL;
	TRY(etm_tree_open(&tree, aux, stream, OCSD_CREATE_FLG_PACKET_PROC));
	vector_foreach(unit, &tree.units) {
		u8 id = etm_unit_id(unit);

		printers[id] = (struct printer){ out, &tree, id };
		if (LIBRARY_CALL(tree.library, ocsd_dt_attach_packet_callback, tree.handle,
				 tree.framed ? id : 0, OCSD_C_API_CB_PKT_SINK, (void *)print_packet,
				 &printers[id]))
			return error_new("OpenCSD cannot list the packets of CPU %d", unit->cpu);
	}
	while (trace.left)
		if (!etm_tree_feed(&tree, &trace))
			output_text(out, "\tBad packet!\n");
	return NULL;
}
