import com.fasterxml.jackson.databind.ObjectMapper;
import com.google.protobuf.DescriptorProtos.FileDescriptorProto;
import com.google.protobuf.DescriptorProtos.FileDescriptorSet;
import com.google.protobuf.Descriptors.Descriptor;
import com.google.protobuf.Descriptors.FileDescriptor;
import com.google.protobuf.DynamicMessage;
import com.google.protobuf.GeneratedMessageV3;
import com.google.protobuf.Message;
import com.google.protobuf.util.JsonFormat;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.avro.protobuf.ProtobufData;
import org.apache.pulsar.client.api.Schema;
import org.apache.pulsar.client.impl.schema.ProtobufNativeSchemaUtils;
import org.apache.pulsar.client.impl.schema.ProtobufSchema.ProtoBufParsingInfo;
import org.apache.pulsar.common.schema.SchemaInfo;
import org.apache.pulsar.common.schema.SchemaType;

/** Pulsar's Protobuf schemas want a generated class. These use its utilities to get the same from a descriptor. */
final class Protobufs {
    private static final Map<String, String> DEFAULT_PROPERTIES =
            Map.of("__alwaysAllowNull", "true", "__jsr310ConversionEnabled", "false");

    private Protobufs() {}

    static Format generated(String className) throws ReflectiveOperationException {
        return generated(Class.forName(className).asSubclass(GeneratedMessageV3.class));
    }

    private static <T extends GeneratedMessageV3> Format generated(Class<T> type) throws ReflectiveOperationException {
        Message prototype = (Message) type.getMethod("getDefaultInstance").invoke(null);
        return Format.of(Schema.PROTOBUF(type), text -> type.cast(parse(prototype, text)));
    }

    static Format describedNatively(byte[] descriptors, String name) throws Exception {
        Descriptor message = find(descriptors, name);
        return dynamic(message, SchemaType.PROTOBUF_NATIVE, ProtobufNativeSchemaUtils.serialize(message), DEFAULT_PROPERTIES);
    }

    static Format describedByAvro(byte[] descriptors, String name) throws Exception {
        Descriptor message = find(descriptors, name);
        List<ProtoBufParsingInfo> fields = message.getFields().stream()
                .map(f -> new ProtoBufParsingInfo(f.getNumber(), f.getName(), f.getType().name(), f.toProto().getLabel().name(), null))
                .toList();
        Map<String, String> properties = new HashMap<>(DEFAULT_PROPERTIES);
        properties.put("__PARSING_INFO__", new ObjectMapper().writeValueAsString(fields));
        byte[] definition = ProtobufData.get().getSchema(message).toString().getBytes(StandardCharsets.UTF_8);
        return dynamic(message, SchemaType.PROTOBUF, definition, properties);
    }

    private static Format dynamic(Descriptor message, SchemaType type, byte[] definition, Map<String, String> properties) {
        SchemaInfo info = SchemaInfo.builder().name("").type(type).schema(definition).properties(properties).build();
        return new Format(info, text -> parse(DynamicMessage.getDefaultInstance(message), text).toByteArray());
    }

    private static Message parse(Message prototype, String json) throws IOException {
        Message.Builder builder = prototype.newBuilderForType();
        JsonFormat.parser().usingTypeRegistry(registry(prototype.getDescriptorForType().getFile())).merge(json, builder);
        return builder.build();
    }

    /** Finds a message in a FileDescriptorSet where each file follows its imports. */
    private static Descriptor find(byte[] descriptors, String name) throws Exception {
        Map<String, FileDescriptor> files = new HashMap<>();
        FileDescriptor last = null;
        for (FileDescriptorProto file : FileDescriptorSet.parseFrom(descriptors).getFileList()) {
            last = FileDescriptor.buildFrom(file, file.getDependencyList().stream().map(files::get).toArray(FileDescriptor[]::new));
            files.put(file.getName(), last);
        }
        Descriptor message = registry(last).find(name);
        if (message == null) {
            throw new IllegalArgumentException("no message is called " + name + "; give its full name, with the package");
        }
        return message;
    }

    private static JsonFormat.TypeRegistry registry(FileDescriptor file) {
        JsonFormat.TypeRegistry.Builder registry = JsonFormat.TypeRegistry.newBuilder().add(file.getMessageTypes());
        file.getDependencies().forEach(imported -> registry.add(imported.getMessageTypes()));
        return registry.build();
    }
}
