package cqlflow.pulsario;

import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.Collection;
import java.util.Comparator;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import org.apache.pulsar.client.api.Consumer;
import org.apache.pulsar.client.api.Message;
import org.apache.pulsar.client.api.MessageId;
import org.apache.pulsar.client.api.PulsarClient;
import org.apache.pulsar.common.schema.SchemaInfo;
import org.apache.pulsar.io.core.SinkContext;

/** All that reaches past Pulsar's public API. Its classes live in another class loader, and so cannot be named. */
final class Internals {
    private static final ClassValue<Method> METADATA = methodNamed("getMessageBuilder");
    private static final ClassValue<Method> WRAPPED = methodNamed("getMessage");
    private static final ClassValue<Method> HAS_VERSION = methodNamed("hasSchemaVersion");

    private Internals() {}

    /** Has the framework, which opens a sink before its input, read from this class and not from a consumer. */
    static void replaceInput(SinkContext context, Class<?> source) throws ReflectiveOperationException {
        // Our own consumer cannot work without this, which is better found now than at its first use.
        ClassLoader loader = context.getPulsarClient().getClass().getClassLoader();
        method(Class.forName("org.apache.pulsar.client.impl.ConsumerImpl", false, loader), "internalGetLastMessageIdAsync", 0);

        Object config = field(context, "config");
        Object details = call(call(config, "getFunctionDetails"), "toBuilder");
        call(call(details, "getSourceBuilder"), "setClassName", source.getName());
        call(config, "setFunctionDetails", call(details, "build"));
    }

    /** Fetches a schema as it is stored. The public way parses it, and drops properties such as a charset. */
    @SuppressWarnings("unchecked")
    static CompletableFuture<Optional<SchemaInfo>> schema(PulsarClient client, String topic, byte[] version)
            throws ReflectiveOperationException {
        Object lookup = call(client, "getLookup");
        Method method = method(lookup.getClass(), "getSchema", 2);
        return (CompletableFuture<Optional<SchemaInfo>>) method.invoke(lookup, parse(method, 0, "get", topic), version);
    }

    /** Lists the persistent topics of a namespace. */
    @SuppressWarnings("unchecked")
    static CompletableFuture<Collection<String>> topics(PulsarClient client, String namespace) throws ReflectiveOperationException {
        Object lookup = call(client, "getLookup");
        Method method = method(lookup.getClass(), "getTopicsUnderNamespace", 2);
        Object[] arguments = new Object[method.getParameterCount()]; // the rest are optional filters
        arguments[0] = parse(method, 0, "get", namespace);
        arguments[1] = parse(method, 1, "valueOf", "PERSISTENT");
        return ((CompletableFuture<?>) method.invoke(lookup, arguments)).thenApply(result -> {
            try {
                return (Collection<String>) (result instanceof Collection ? result : call(result, "getTopics"));
            } catch (ReflectiveOperationException e) {
                throw new CompletionException(e);
            }
        });
    }

    /** Asks for the topic's last message, and for the one up to which the subscription has acknowledged all. */
    static CompletableFuture<MessageId[]> cursor(Consumer<?> consumer) throws ReflectiveOperationException {
        return ((CompletableFuture<?>) call(consumer, "internalGetLastMessageIdAsync")).thenApply(answer -> {
            try {
                return new MessageId[] {(MessageId) field(answer, "lastMessageId"), (MessageId) field(answer, "markDeletePosition")};
            } catch (ReflectiveOperationException e) {
                throw new CompletionException(e);
            }
        });
    }

    /** Tells an empty schema version from none, both of which getSchemaVersion gives as null. */
    static boolean hasSchemaVersion(Message<?> message) throws ReflectiveOperationException {
        Method unwrap = WRAPPED.get(message.getClass());
        Object inner = unwrap == null ? message : unwrap.invoke(message);
        Method getMetadata = METADATA.get(inner.getClass());
        if (getMetadata == null) {
            return false;
        }
        Object metadata = getMetadata.invoke(inner);
        return (Boolean) HAS_VERSION.get(metadata.getClass()).invoke(metadata);
    }

    private static ClassValue<Method> methodNamed(String name) {
        return new ClassValue<Method>() {
            @Override
            protected Method computeValue(Class<?> type) {
                try {
                    return type.getMethod(name);
                } catch (NoSuchMethodException e) {
                    return null;
                }
            }
        };
    }

    private static Object parse(Method method, int parameter, String factory, String text) throws ReflectiveOperationException {
        return method.getParameterTypes()[parameter].getMethod(factory, String.class).invoke(null, text);
    }

    private static Object call(Object target, String name, Object... arguments) throws ReflectiveOperationException {
        return method(target.getClass(), name, arguments.length).invoke(target, arguments);
    }

    /** Finds the public method with the fewest parameters that has at least so many. */
    private static Method method(Class<?> type, String name, int parameters) throws NoSuchMethodException {
        return Arrays.stream(type.getMethods())
                .filter(m -> m.getName().equals(name) && m.getParameterCount() >= parameters)
                .min(Comparator.comparingInt(Method::getParameterCount))
                .orElseThrow(() -> new NoSuchMethodException(type.getName() + "." + name));
    }

    private static Object field(Object target, String name) throws ReflectiveOperationException {
        Field field = target.getClass().getDeclaredField(name);
        field.setAccessible(true);
        return field.get(target);
    }
}
