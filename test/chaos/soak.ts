export const soak = async () => [];
