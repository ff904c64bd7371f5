package kcojit.agent;

import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Calls the public methods of JUnit, Maven and javac, whose classes the agent cannot link against. */
final class Reflection {
    private static final ClassValue<Map<String, Method>> METHODS = new ClassValue<Map<String, Method>>() {
        @Override
        protected Map<String, Method> computeValue(Class<?> type) {
            return new ConcurrentHashMap<>();
        }
    };

    private Reflection() {}

    /** Calls a method that takes no arguments. */
    static Object get(Object target, String name) throws ReflectiveOperationException {
        Map<String, Method> methods = METHODS.get(target.getClass());
        Method method = methods.get(name);
        if (method == null) {
            method = firstDeclaration(target.getClass(), name);
            if (method == null) {
                throw new NoSuchMethodException(name);
            }
            methods.put(name, method);
        }
        return method.invoke(target);
    }

    /** The class itself may be private to its module, so look at its interfaces and parents first. */
    private static Method firstDeclaration(Class<?> type, String name) {
        if (type == null) {
            return null;
        }
        Method method = firstDeclaration(type.getSuperclass(), name);
        for (Class<?> parent : type.getInterfaces()) {
            if (method == null) {
                method = firstDeclaration(parent, name);
            }
        }
        if (method != null || !Modifier.isPublic(type.getModifiers())) {
            return method;
        }
        try {
            return type.getMethod(name);
        } catch (NoSuchMethodException error) {
            return null;
        }
    }
}
